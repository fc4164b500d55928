"""The probe: a short-lived pod that looks at the kubelet's directories from inside the node."""
