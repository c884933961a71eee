"""The measurements behind docs/performance.md. README.md in this directory has the method."""
