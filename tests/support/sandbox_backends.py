"""Each kind of sandbox behind one face: how to select it, and an outside view of what exists."""

import json
import os
import subprocess

from support import images, tools
from support.sandbox_gateway import Gateway

LIVE = "PLAYRUNNER_TEST_GATEWAY"


def labels(expires):
    return {"playrunner-sandbox": "v1", "playrunner-expires": str(int(expires))}


class Bubblewrap:
    def __init__(self, directory):
        tools.apt("bwrap", "bubblewrap")
        self.directory = directory
        self.env = {"PLAYRUNNER_SANDBOX_BACKEND": "bubblewrap", "TMPDIR": directory}

    def names(self):
        return {path.name.split("-", 4)[4] for path in self.directory.glob("playrunner-sandbox-*")}

    def plant(self, name, expires):
        (self.directory / f"playrunner-sandbox-v1-{int(expires)}-{name}" / "tmp").mkdir(
            parents=True
        )

    def remove(self, name):
        subprocess.run(["rm", "-rf", *self.directory.glob(f"*-{name}")], check=True)


class Container:
    """Under an image name of its own, so that other users of the engine are not counted."""

    def __init__(self):
        self.image = f"localhost/playrunner-test-sandbox:{os.getpid()}"
        self.docker("tag", images.base(), self.image)
        self.env = {
            "PLAYRUNNER_SANDBOX_BACKEND": "container",
            "PLAYRUNNER_SANDBOX_IMAGE": self.image,
        }

    def docker(self, *arguments):
        return subprocess.check_output(["docker", *arguments], text=True)

    def names(self):
        rows = self.docker("ps", "--all", "--format={{.Image}} {{.Names}}").splitlines()
        return {row.split()[1] for row in rows if row.split()[0] == self.image}

    def plant(self, name, expires):
        options = [f"--label={key}={value}" for key, value in labels(expires).items()]
        self.docker("create", f"--name={name}", *options, self.image)

    def remove(self, name):
        self.docker("rm", "--force", name)

    def close(self):
        for name in self.names():
            self.remove(name)
        self.docker("rmi", self.image)


class OpenShell:
    def __init__(self, gateway, image="stand-in"):
        self.gateway, self.image = gateway, image
        self.env = {**gateway.env, "PLAYRUNNER_SANDBOX_IMAGE": image}

    @classmethod
    def live(cls):
        """The gateway that the environment names. docs/tested.md lists the variables."""
        version = os.environ.get(f"{LIVE}_SDK", "0.1.7")
        gateway = Gateway(version, os.environ[LIVE], os.environ[f"{LIVE}_MTLS"])
        backend = cls(gateway, os.environ.get(f"{LIVE}_IMAGE") or images.base())
        backend.env["PLAYRUNNER_SANDBOX_USER"] = "65534"
        return backend

    def names(self):
        ask = getattr(self.gateway, "names", lambda: self.gateway.client("names"))
        return set(ask())

    def plant(self, name, expires):
        self.gateway.client("create", name, json.dumps(labels(expires)), self.image)

    def remove(self, name):
        self.gateway.client("delete", name)
