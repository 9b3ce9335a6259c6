"""Everything that must outlive the process, in one SQLite file.

schema, migrations   the tables, and the steps from each released format to the next
database, packing    the file's lock and failures; arrays as checksummed bytes
labs, samples        every version of every lab; the plant's inputs at each sample time
lab_files            what each of a laboratory's files said when it was last read
models, trail        stored models and input history; commands, configs and events
logbook              one sensor's declarations and events
"""

from softsensor.store.lab_files import LabFileTables
from softsensor.store.labs import LabTables
from softsensor.store.models import ModelTables
from softsensor.store.samples import SampleTables
from softsensor.store.trail import TrailTables, last_config

__all__ = ["Store", "last_config"]


class Store(LabTables, LabFileTables, SampleTables, ModelTables, TrailTables):
    """The record, and what is derived from it. Writes become durable at `commit`."""
