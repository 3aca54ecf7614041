"""A moving body: its anatomy, the ground and its contacts (`body.py`), and its IK (`ik.py`)."""
