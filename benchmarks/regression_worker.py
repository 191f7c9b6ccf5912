"""The child process of benchmarks.regression. A request is a workload to create, or None to time the last one."""

import os
import pickle
import sys
import time

import otl_bench


def serve_requests():
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's output must not enter the replies
    workload = None
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        if request is None:
            pickle.dump(workload.seconds(time.process_time), replies)
        else:
            create_workload, class_name, task, options = request
            workload = create_workload(class_name, task, **options) if hasattr(otl_bench, class_name) else None
            pickle.dump(workload is not None, replies)


if __name__ == "__main__":
    serve_requests()
