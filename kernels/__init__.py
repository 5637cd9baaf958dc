"""Arrays in, numbers out: segmentation and assessment."""
