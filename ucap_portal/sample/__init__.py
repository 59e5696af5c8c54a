"""An invented month for the demo, made by running the portal's own actions with its clock set back."""
