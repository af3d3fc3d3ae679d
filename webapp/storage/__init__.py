"""File storage backends: the local file system, or an S3 bucket that several hosts share."""
