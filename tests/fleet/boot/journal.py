"""Takes journald's place: prints what the units write."""

import socketserver
import sys


class Stream(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            sys.stdout.buffer.write(line)
            sys.stdout.flush()


if __name__ == "__main__":
    socketserver.ThreadingUnixStreamServer("/run/systemd/journal/stdout", Stream).serve_forever()
