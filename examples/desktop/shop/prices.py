def cost(item):
    return {"tea": 3, "cake": 4}[item]
