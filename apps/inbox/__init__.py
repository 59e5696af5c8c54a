"""Mail that the portal receives: complaints, replies to cases, and bounces."""
