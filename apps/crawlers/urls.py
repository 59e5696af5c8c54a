from apps.core.routes import Routes

routes = Routes()
