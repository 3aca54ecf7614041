"""The only code that reads or writes Blender data. `extraction` is where a call comes in."""
