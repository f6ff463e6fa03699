# The accounts of docs/tour.md. Their passwords and the mask key are public.
accounts:
  - name: relay
    password: tour
  - name: staging
    password: tour
    include: [shop.customers, shop.orders]
    mask: shop.customers.name=hash
    mask-key-file: mask.key
...
