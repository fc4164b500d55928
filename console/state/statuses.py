"""The watched objects of the kinds that profiles name, and how they belong to each other and to nodes."""

from console.model.statuses import KindRole, ObjectStatus
from console.state.index import Index


class Statuses:
    def __init__(self) -> None:
        self.of_role = Index[KindRole, ObjectStatus](lambda each: (each.role,))
        self.referred_to = Index[str, ObjectStatus](lambda each: (each.reference,))
        self.owned_by = Index[str, ObjectStatus](lambda each: (each.owner,) if each.owner else ())
        self.on_node = Index[str, ObjectStatus](lambda each: {each.node, *each.node_states} - {""})

    def replace(self, key: str, old: ObjectStatus | None, new: ObjectStatus | None) -> list[str]:
        """Updates the indexes for a changed object, and returns the nodes that the object names."""
        self.of_role.replace(key, old, new)
        self.referred_to.replace(key, old, new)
        self.owned_by.replace(key, old, new)
        return self.on_node.replace(key, old, new)
