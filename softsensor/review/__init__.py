"""How the sensors did in a period, read from the record and scored as a replay is.

published  whether an estimate on record was really published, and was good
gains      which gains the retrains have changed
periods    the figures of each sensor
terminal   the review as text
"""
