"""A random forest on the columns that need no parsing."""

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

NUMBERS = ["Age", "RoomService", "FoodCourt", "ShoppingMall", "Spa", "VRDeck"]
CATEGORIES = ["HomePlanet", "CryoSleep", "Destination", "VIP"]


def features(table):
    categories = pd.get_dummies(table[CATEGORIES].astype(str))
    return pd.concat([table[NUMBERS].fillna(0), categories], axis=1)


def run(train_path, test_path):
    train, test = pd.read_csv(train_path), pd.read_csv(test_path)
    known = features(train)
    unknown = features(test).reindex(columns=known.columns, fill_value=False)
    model = RandomForestClassifier(n_estimators=100, min_samples_leaf=5, random_state=0)
    model.fit(known, train["Transported"])
    return pd.DataFrame({"PassengerId": test["PassengerId"], "Transported": model.predict(unknown)})
