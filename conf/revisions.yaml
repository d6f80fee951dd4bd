inputs: ../datasets/history.xml.bz2
