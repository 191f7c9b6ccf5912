"""Size limits, above which otl-bench rejects an input."""

MAX_COLUMNS = 2**25
MAX_CLASSES = 1_000
MAX_DENSE_VALUES = 2**27  # of a sparse matrix that a step makes dense
MAX_VALUE = 1e100  # squares, and sums of squares, must stay finite
OUT_OF_RANGE = f"is not a finite number within ±{MAX_VALUE:g}"
MAX_WEIGHTS = 2**29  # columns × classes × models of one estimator
MAX_IMAGE_PIXELS = 80_000_000
MAX_IMAGE_ASPECT_RATIO = 100  # a model enlarges the shorter side to its own size, and the longer one with it
MAX_CONFIG_BYTES = 2**20
MAX_CONFIG_VALUES = 200_000  # after YAML aliases are expanded
MAX_RUNS = 1_000_000
MAX_TUNING_CANDIDATES = 10_000  # combinations in the grid of one algorithm
MAX_BASIS = 10_000  # rows of a kernel matrix that is factorised whole
KERNEL_BYTES = 2**30  # shared kernel matrices of one task
