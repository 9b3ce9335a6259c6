"""What the local model network, the experts and their gate are worth."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from softsensor.learning import MEMBERS, judgement
from softsensor.learning.ensemble import Ensemble
from softsensor.learning.opinions import consensus

PAPERS = [MEMBERS.index("local network"), MEMBERS.index("experts")]
VARIANTS = {  # whether each keeps the network and the experts, and the gate's weights
    "Without the network and the experts": (False, True),
    "Without those and the gate": (False, False),
}


@contextmanager
def only(papers: bool, gate: bool) -> Iterator[None]:
    """A member that is left out repeats the consensus. With no gate, the track record rules."""
    opinions = Ensemble.opinions

    def without_papers(*given):
        found, offset = opinions(*given)
        found.members[:, PAPERS] = consensus(found.members)[:, None]
        return found, offset

    with ExitStack() as stack:
        if not papers:
            stack.enter_context(mock.patch.object(Ensemble, "opinions", without_papers))
        if not gate:
            stack.enter_context(mock.patch.object(judgement, "OWN", 1.0))
        yield
