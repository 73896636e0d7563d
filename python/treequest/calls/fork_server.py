"""Only multiprocessing's fork server imports this, so as to outlive a signal to its process group.

A pool takes the server's death for that of every worker. The server still ends with the program.
"""

import os
import signal
import sys

if sys.platform != "win32":
    _server = os.getpid()
    _usual = {it: signal.signal(it, signal.SIG_IGN) for it in (signal.SIGTERM, signal.SIGHUP)}

    def _restore_in_worker() -> None:
        if os.getppid() == _server:
            for number, handler in _usual.items():
                signal.signal(number, handler)

    os.register_at_fork(after_in_child=_restore_in_worker)
