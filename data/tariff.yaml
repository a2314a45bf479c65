# A made-up tariff. Energy is in kWh and demand in kW, for each calendar month.
currency: USD
fixed: 150
energy: {price: 0.09, contracted: 100000, additional_price: 0.14}
demand: {price: 8, contracted: 450, additional_price: 16}
time_of_use:
  - {name: peak, price: 0.15, hours: "17:00-21:00", days: [mon, tue, wed, thu, fri]}
  - {name: night, price: 0.06, hours: "22:00-06:00"}
