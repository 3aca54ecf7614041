"""The paper's method at work: pose vectors, main poses and activities."""
