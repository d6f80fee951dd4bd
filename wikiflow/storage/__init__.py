"""Files on disk, HDFS and S3, and atomic publishing."""
