"""A read-only SFTP server on loopback, for one folder."""

import contextlib
import os
import socketserver
import threading

import paramiko

USER, PASSWORD = "partner", "p@ss 'word' 100%"


class SftpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.root = root
        self.url = f"sftp://{USER}@127.0.0.1:{self.server_address[1]}"
        self.host_key, self.user_key = paramiko.ECDSAKey.generate(), paramiko.ECDSAKey.generate()
        self.passwords_seen = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler, paramiko.ServerInterface):
    def handle(self):
        with paramiko.Transport(self.request) as transport, contextlib.suppress(EOFError, OSError):
            transport.add_server_key(self.server.host_key)
            transport.set_subsystem_handler("sftp", paramiko.SFTPServer, _Files)
            transport.start_server(server=self)
            transport.join()

    def check_auth_password(self, username, password):
        self.server.passwords_seen.append(password)
        return paramiko.AUTH_SUCCESSFUL if (username, password) == (USER, PASSWORD) else paramiko.AUTH_FAILED

    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL if key == self.server.user_key else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED


class _Files(paramiko.SFTPServerInterface):
    def __init__(self, connection):
        self._root = connection.server.root

    def stat(self, path):
        try:
            return paramiko.SFTPAttributes.from_stat(os.stat(f"{self._root}{path}"), os.path.basename(path))
        except FileNotFoundError:
            return paramiko.SFTP_NO_SUCH_FILE

    def list_folder(self, path):
        if not os.path.isdir(f"{self._root}{path}"):
            return paramiko.SFTP_NO_SUCH_FILE
        return [self.stat(f"{path}/{name}") for name in os.listdir(f"{self._root}{path}")]

    def open(self, path, flags, attr):
        handle = paramiko.SFTPHandle(flags)
        handle.readfile = open(f"{self._root}{path}", "rb")  # noqa: SIM115 - the handle closes it
        return handle
