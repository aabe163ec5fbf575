from tests.clients.rig import built, rig

__all__ = ["built", "rig"]
