"""A real IMAP server: Dovecot 2.3 on loopback, as an ordinary user, in a folder of its own."""

import grp
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from imapclient import IMAPClient

HOST = "mail.test"
PASSWORDS = {"alice@mail.test": 'tin "glaze" 7', "bob": "grüße-aus-köln"}
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_login_user = {user}
default_internal_group = {group}
first_valid_uid = 1
auth_failure_delay = 0
ssl = required
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = scheme=PLAIN {folder}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def letter(subject, body="", sender="Ida <ida@example.org>", **content):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = sender, subject
    mail.set_content(body, **content)
    return mail


@dataclass
class Dovecot:
    port: int
    certificate: Path

    @contextmanager
    def session(self, user):
        context = ssl.create_default_context(cafile=self.certificate)
        context.check_hostname = False
        with IMAPClient("127.0.0.1", self.port, ssl_context=context) as client:
            client.plain_login(user, PASSWORDS[user])
            yield client

    def deliver(self, user, at, *mails, flags=(), folder="INBOX"):
        with self.session(user) as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            for mail in mails:
                client.append(folder, bytes(mail), flags, at)

    def flags(self, user):
        with self.session(user) as client:
            client.select_folder("INBOX", readonly=True)
            return list(client.get_flags(client.search()).values())


@contextmanager
def dovecot():
    program = shutil.which("dovecot", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not program or not Path("/usr/lib/dovecot/imap").exists():
        pytest.skip("needs the dovecot-imapd package")
    if not subprocess.check_output([program, "--version"]).startswith(b"2.3"):
        pytest.skip("the settings here are for Dovecot 2.3")
    is_root = os.getuid() == 0
    user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), _free_port()
        group = grp.getgrgid(user.pw_gid).gr_name
        settings = _CONFIG.format(folder=folder, port=port, user=user.pw_name, group=group)
        (folder / "dovecot.conf").write_text(settings)
        (folder / "users").write_bytes(
            "".join(f"{login}:{password}\n" for login, password in PASSWORDS.items()).encode()
        )
        _write_certificate(folder)
        for path in (folder, *folder.iterdir()):
            os.chown(path, user.pw_uid, -1)
        identity = (
            {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if is_root else {}
        )
        command = [program, "-F", "-c", folder / "dovecot.conf"]
        with subprocess.Popen(command, cwd=folder, **identity) as server:
            try:
                while not (folder / "run/master.pid").exists():
                    assert server.poll() is None, "Dovecot did not start"
                    time.sleep(0.02)
                yield Dovecot(port, folder / "cert.pem")
            finally:
                server.terminate()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={HOST}")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
