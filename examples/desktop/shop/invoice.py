import prices


def line(item):
    return f"{item}: {prices.cost(item)}"
