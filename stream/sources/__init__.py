"""Where scans come from: files, the simulator, scanners and other programs."""
