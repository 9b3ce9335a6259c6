"""The learner: arrays in, arrays out. It does no I/O and reads no clock."""
