"""Words and codes that must mean the same in a history file as in a live message."""

SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
OPC_GOOD = range(192, 220)  # classic OPC: the two top bits are set
