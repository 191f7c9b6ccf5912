"""The examples at the end of a command's help."""


def format_examples(*commands: str) -> str:
    lines = [f"  otl-bench {command}" for command in commands]
    return "\n".join(["\b", "Examples:" if len(lines) > 1 else "Example:", *lines])  # \b stops click's rewrapping
