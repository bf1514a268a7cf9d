import prices


def total(items):
    return sum(map(prices.cost, items))
