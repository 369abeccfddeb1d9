import os

import hypothesis

# So that no test reads or changes the settings of the napari on this machine.
os.environ["NAPARI_CONFIG"] = ""

# The same examples on every run. A first call may compile, so none has a deadline.
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20)
hypothesis.settings.load_profile("seeded")
