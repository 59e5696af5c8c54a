from django.apps import AppConfig


class CasesConfig(AppConfig):
    name = "apps.cases"

    def ready(self) -> None:
        from apps.cases import access
        from apps.exclusions import actions

        actions.case_named.connect(access.require_case)
