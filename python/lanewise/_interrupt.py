"""The one question about Ctrl-C that the stable C interface cannot ask."""

import signal
import threading


def would_raise() -> bool:
    """Say whether SIGINT would raise KeyboardInterrupt in this thread."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
