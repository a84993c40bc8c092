"""Runs a command with a terminal of some width as its standard error, and prints each status line that it draws.

The command gets SIGTERM once a line matches the pattern. Lines of the log are printed behind "log: ".
"""

import os
import pty
import re
import subprocess
import sys


def main() -> None:
    columns, pattern, *command = sys.argv[1:]
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", columns], stdin=theirs, check=True)
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    written = b""
    while True:
        try:
            written += os.read(ours, 1 << 16)
        except OSError:  # How Linux says that the other end has closed.
            break
        if re.search(pattern.encode(), written):
            process.terminate()
    process.wait()
    for piece in written.decode().replace("\r\n", "\r").split("\r"):
        if text := piece.replace("\x1b[J", ""):
            print(text if piece.endswith("\x1b[J") else f"log: {text}")


if __name__ == "__main__":
    main()
