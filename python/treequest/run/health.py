"""Which actions are worth calling, given how their recent calls went.

Waits are counted in calls, not seconds, so that a seeded search stays repeatable.
"""

from collections.abc import Collection
from dataclasses import dataclass

# After this many failures in a row, an action is only probed.
_SUSPEND_AFTER = 3
_LONGEST_WAIT = 64
# Failures in a row, over all actions, that end a run before and after its first success.
_GIVE_UP_COLD = 8
_GIVE_UP_WARM = 16


@dataclass
class _Record:
    running: int = 0
    streak: int = 0
    proven: bool = False
    probe_at: int = 0


class Health:
    def __init__(self, actions: Collection[str], concurrency: int) -> None:
        self._records = {action: _Record() for action in actions}
        # An action that has never answered may be dead, so it holds no more than its share.
        self._share = max(-(-concurrency // len(actions)), _SUSPEND_AFTER)
        self._ended = 0
        self.start_run()

    def start_run(self) -> None:
        """Failures replayed from a checkpoint delay actions, but do not end this run."""
        self._failures_in_a_row = 0
        self._failed_lately: set[str] = set()
        self._patience = _GIVE_UP_COLD

    def started(self, action: str) -> None:
        self._records[action].running += 1

    def ended(self, action: str, succeeded: bool) -> None:
        record = self._records[action]
        record.running -= 1
        self._ended += 1
        if succeeded:
            record.streak, record.proven = 0, True
            self._failures_in_a_row, self._patience = 0, _GIVE_UP_WARM
            self._failed_lately.clear()
        else:
            record.streak += 1
            record.probe_at = self._ended + min(2 ** min(record.streak, 32), _LONGEST_WAIT)
            self._failures_in_a_row += 1
            self._failed_lately.add(action)

    def streak(self, action: str) -> int:
        return self._records[action].streak

    @property
    def hopeless(self) -> bool:
        """Whether every action keeps failing."""
        return self._failures_in_a_row >= self._patience and not self.offer()

    def offer(self) -> list[str]:
        """The actions to choose from now. Empty means: wait for a running call."""
        if self._failures_in_a_row >= self._patience:
            return [action for action in self._records if action not in self._failed_lately]
        usable = [action for action, record in self._records.items() if self._usable(record)]
        if usable:
            return usable
        # Idle workers help nobody, so the least bad actions are tried after all.
        shortest = min(record.streak for record in self._records.values())
        return [action for action, record in self._records.items() if record.streak == shortest]

    def _usable(self, record: _Record) -> bool:
        if record.streak >= _SUSPEND_AFTER:
            return not record.running and self._ended >= record.probe_at
        return record.proven or record.streak + record.running < self._share
