"""`ucap-portal demo`: the portal, a crawler and a website, all on loopback."""
