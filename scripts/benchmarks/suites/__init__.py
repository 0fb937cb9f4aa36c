"""Each module is a suite: a docstring, and run(settings), which yields Comparisons."""
