"""The code interpreter's service and kernels, which run inside a sandbox."""
