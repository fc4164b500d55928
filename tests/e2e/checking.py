"""Reading `devconsole check` as a script would."""

import json

from tests.command import devconsole

KVM, GPU, VF = "devices.kubevirt.io/kvm", "nvidia.com/gpu", "intel.com/sriov_netdevice"


class Check:
    def __init__(self, cluster, *args):
        done = devconsole("check", "-o", "json", *args, cluster=cluster)
        assert done.stdout, done.stderr
        self.exit_code, self.json = done.returncode, json.loads(done.stdout)
        self.findings = self.json["findings"]
        self.alarms = [finding for finding in self.findings if finding["severity"] != "info"]

    def about(self, resource):
        return [finding for finding in self.findings if resource in finding["resources"]]

    def verdict(self, resource):
        """Counts, registration, socket (~ if inferred) and finding codes."""
        (row,) = (row for row in self.json["devices"] if row["resource"] == resource)
        socket = "~" * (row["socketBasis"] == "inferred") + row["socket"]
        codes = [finding["code"] for finding in self.about(resource)]
        return f"{row['capacity']}/{row['allocatable']}", row["registration"], socket, *codes

    def election(self, name):
        return next(row["state"] for row in self.json["elections"] if row["name"] == name)
