import prices


def worth(counts):
    return sum(prices.cost(item) * count for item, count in counts.items())
