ROUTES = {
    "GET /bot/addresses.json": ("anyone",),
    "GET /bot/{class_name}/addresses.json": ("anyone",),
    "GET /bot/{class_name}/card.json": ("anyone",),
}


def prepare(request, ids, bodies):
    ids["class_name"] = "search"
