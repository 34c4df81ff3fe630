from importlib.util import find_spec

# Ray cannot be installed on every Python that Penchant runs on.
collect_ignore_glob = [] if find_spec("ray") else ["test_*.py"]
