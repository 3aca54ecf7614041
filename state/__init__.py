"""What is kept while Blender runs: caches of slow work, and the state of running jobs."""
