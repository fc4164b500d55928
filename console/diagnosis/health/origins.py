"""The next step for an error that no profile knows: who raised the error, and what configures that component."""

import re

_COMPARE_NODES = "Compare that with a node where the same pod starts."
# The inner layers come first, because each layer wraps the errors of the layers inside it.
_LAYERS = (
    (
        r"is forbidden|denied (?:the )?request|admission webhook|Error creating",
        "The API server refused this request, by the rule that the quote names. Change that rule, or the request.",
    ),
    (
        r"running (?:\w+ )?hook",
        "A hook of the container runtime raised this error, before the pod's program ran. The vendor's container "
        f"toolkit on the node installs and configures the hook. {_COMPARE_NODES}",
    ),
    (
        r"(?i)network for sandbox|network plugin|\bcni\b|multus",
        "The CNI raised this error. The node's /etc/cni/net.d and the pod's NetworkAttachmentDefinition configure "
        f"the CNI. {_COMPARE_NODES}",
    ),
    (
        r"apply OCI options|generate (?:container )?(?:\S+ )?spec|\bCDI\b|device information",
        "The container runtime raised this error as it added devices and mounts to the container. The device "
        "plugin's configuration, or a CDI specification, names those. Check that their paths exist on the node.",
    ),
    (
        r"(?i)prepare dynamic resources|NodePrepareResources",
        "The kubelet or the DRA driver raised this error as it prepared the pod's claim. Compare the "
        "ResourceClaim's allocation with that of a pod that starts, and read the driver's log on the node.",
    ),
    (
        r"(?:Mount|Attach)Volume|attach or mount",
        "The kubelet raised this error as it set up a volume. Check what that volume of the pod refers to.",
    ),
    (
        r"containerd task|OCI runtime|container create failed|sandbox",
        "The container runtime raised this error, before the pod's program ran. The runtime's configuration on the "
        f"node and the pod's RuntimeClass decide how it starts containers. {_COMPARE_NODES}",
    ),
    (
        r"nodes are (?:un)?available",
        "The scheduler finds no node for the pod. The pod's selectors, tolerations and requests decide which fit.",
    ),
)
BY_THE_KUBELET = (
    "The kubelet raised this error as it checked the pod's definition, which comes from the template of the pod's "
    "controller. Compare that template with the template of a pod that starts."
)
BY_THE_PROGRAM = (
    "The program itself raised this error. Its arguments, environment and ConfigMaps configure it, so check what "
    "last changed in those."
)


def step_for(error: str, otherwise: str = BY_THE_KUBELET) -> str:
    """Returns the step for an error in a status or an Event. `otherwise` is for an error that names no layer."""
    return next((step for pattern, step in _LAYERS if re.search(pattern, error)), otherwise)
