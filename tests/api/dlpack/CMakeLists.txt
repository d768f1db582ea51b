# DLPack, in C and against NumPy.
