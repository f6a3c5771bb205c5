"""Which tools a stage has: those that its request names, and those that its strategy owns."""

from ponder.reasoning.strategy import VERSIONS
from ponder.runtime.stage.journal import Journal
from ponder.store.work import children
from ponder.tools.toolbox import Offer


def offer_to(journal: Journal) -> Offer:
    job = journal.job
    wanted = [*job.strategy.tools, *job.task.tools]
    if not wanted:
        return Offer()
    journal.deferral.commit()
    offer = journal.runtime.toolbox.offer(wanted, job.user.granting(granted_to(journal)))
    for name, why in offer.missing.items():
        journal.note_once(why.code, f"The job goes on without {name}. {why.message}")
    admits = journal.invocation.means.tools
    withheld = [info.name for info in offer.infos if not admits(info)]
    if withheld:
        journal.note_once(
            "tools_withheld", f"This mode keeps from the model: {', '.join(withheld)}."
        )
    offer.tools = {name: tool for name, tool in offer.tools.items() if name not in withheld}
    return offer


def granted_to(journal: Journal) -> list[str]:
    """A strategy may hand its own tools to its children."""
    job = journal.job
    modes = [(job.mode, job.strategy_version)]
    if job.lineage:
        with journal.runtime.database.statements() as db:
            modes += children.modes_of(db, job.lineage)
    return [name for mode in modes if mode in VERSIONS for name in VERSIONS[mode].tools]
