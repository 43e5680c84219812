"""The real Passenger, set up as Open OnDemand sets up a user's web server.

OnDemand has it in nginx, for which Debian has no module. So here it is in Apache, on loopback.
"""

import pwd
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.support.receiver import wait_for

PREFIX = "/pun/sys/pbslife"
HOST = "ondemand.example.org"
_MODULES = Path("/usr/lib/apache2/modules")
_SETTINGS = """
ServerName localhost
Listen 127.0.0.1:{port}
PidFile {folder}/pid
ErrorLog {folder}/error.log
DefaultRuntimeDir {folder}
User {user}
Group #{group}
LoadModule mpm_event_module {modules}/mod_mpm_event.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule alias_module {modules}/mod_alias.so
LoadModule env_module {modules}/mod_env.so
LoadModule passenger_module {modules}/mod_passenger.so
StartServers 1
DocumentRoot {folder}

PassengerRoot /usr/lib/ruby/vendor_ruby/phusion_passenger/locations.ini
PassengerInstanceRegistryDir {folder}
PassengerDisableSecurityUpdateCheck on
PassengerDisableAnonymousTelemetry on
PassengerUserSwitching off
PassengerDefaultUser {user}
PassengerLoadShellEnvvars off
PassengerSpawnMethod direct
PassengerMinInstances 0
PassengerMaxInstancesPerApp 1
PassengerPython {app}/bin/python

Alias {prefix} {app}/public
<Location {prefix}>
  PassengerBaseURI {prefix}
  PassengerAppRoot {app}
</Location>
"""


class Proxy(requests.Session):
    """Sends what OnDemand's proxy sends for a user who has logged in over HTTPS."""

    def __init__(self, port, user):
        super().__init__()
        self.trust_env, self._origin, self._cookies = False, f"http://127.0.0.1:{port}", {}
        self.headers.update({"Host": HOST, "X-Forwarded-Proto": "https", "X-Forwarded-User": user})

    def request(self, method, url, **options):
        """A browser would see HTTPS, and so would send back a Secure cookie."""
        assert url.startswith("/"), url
        options |= {"allow_redirects": False, "timeout": 90, "cookies": self._cookies}
        reply = super().request(method, self._origin + url, **options)
        self._cookies |= {cookie.name: cookie.value for cookie in reply.cookies}
        return reply


@contextmanager
def running_passenger(folder, app, user, environment):
    """Yield a `Proxy` to the app. A variable whose value is None is left out."""
    if not (_MODULES / "mod_passenger.so").exists():
        pytest.skip("libapache2-mod-passenger is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder.mkdir(0o755)
    shutil.chown(folder, user)
    group = pwd.getpwnam(user).pw_gid
    (folder / "httpd.conf").write_text(
        _SETTINGS.format(
            port=port, folder=folder, user=user, group=group, modules=_MODULES, app=app, prefix=PREFIX
        )
    )
    given = {"USER": user, "ONDEMAND_PORTAL": "ondemand", "ALLOWED_HOSTS": f"other.example.org,{HOST}"}
    kept = {name: value for name, value in (given | environment).items() if value is not None}
    command = ["/usr/sbin/apache2", "-d", folder, "-f", folder / "httpd.conf", "-DFOREGROUND"]
    # Apache signals its whole process group when it stops.
    with subprocess.Popen(command, env=kept, start_new_session=True) as server, Proxy(port, user) as proxy:
        try:
            wait_for(lambda: server.poll() is not None or (folder / "pid").exists(), 90)
            assert server.poll() is None, "Apache did not start"
            yield proxy
        finally:
            server.terminate()
            print((folder / "error.log").read_text(errors="replace"))
