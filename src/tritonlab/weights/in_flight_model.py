"""Run the in-flight translator's own graph.py: `python -m ... SOURCE NUMBER_TYPE FOLDER`."""

import runpy
import sys

from tritonlab import material

if __name__ == "__main__":
    version = material.ROOT / "model_repository/t5-translate/4"
    sys.path.insert(0, str(version))  # for the module beside it
    sys.dont_write_bytecode = True  # or it would be copied into workspaces
    runpy.run_path(str(version / "graph.py"), run_name="__main__")
