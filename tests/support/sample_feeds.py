"""One sample catalogue (a shirt in two colours, and a skirt) in every supported feed format."""

SHOPIFY_CSV = """\
Handle,Title,Body (HTML),Vendor,Type,Published,Option1 Name,Option1 Value,Option2 Name,Option2 Value,\
Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,\
Variant Compare At Price,Image Src,Variant Image,Status
shirt,Café shirt,"<p>Two
lines</p>",Acme,Shirts,TRUE,Color,Red,Size,S,shirt-r-s,shopify,3,deny,39.90,49.90,red.jpg,red.jpg,active
shirt,,,,,,,Red,,M,shirt-r-m,shopify,0,deny,49.90,,green.jpg,red.jpg,
shirt,,,,,,,Green,,S,shirt-g-s,shopify,0,continue,59.00,0.00,,green.jpg,
shirt,,,,,,,,,,,,,,,,back.jpg,,
skirt,Skirt,,Acme,Skirts,true,Title,Default Title,,,,,0,deny,20,,skirt.jpg,,active
"""

CURRENT_SHOPIFY_CSV = (
    SHOPIFY_CSV.replace("Handle", "URL handle")
    .replace("Published", "Published on online store")
    .replace("Variant Inventory Qty", "Inventory quantity")
    .replace("Variant Inventory Policy", "Continue selling when out of stock")
    .replace("Variant Compare At Price", "Compare-at price")
    .replace("Image Src", "Product image URL")
    .replace("Variant Image", "Image URL")
    .replace("Variant ", "")
    .replace(",Image URL", ",Variant image URL")
)

WOOCOMMERCE_CSV = """\
ID,Type,SKU,Name,Published,In stock?,Sale price,Regular price,Categories,Images,Parent,Brands,\
Attribute 1 name,Attribute 1 value(s),Attribute 2 name,Attribute 2 value(s)
11,variation,shirt-r-s,Café shirt - Red,1,1,39.90,49.90,,red.jpg,id:10,,Color,Red,Size,S
10,variable,shirt,Café shirt,1,1,,,Shirts,"red.jpg, green.jpg, back.jpg",,Acme,Color,"Red, Green",Size,"S, M"
12,variation,shirt-r-m,Café shirt - Red,1,0,,49.90,,red.jpg,shirt,,Color,Red,Size,M
13,variation,shirt-g-s,Café shirt - Green,1,backorder,,59.00,,green.jpg,shirt,,Color,Green,Size,S
14,variation,shirt-g-m,Café shirt - Green,0,1,,59.00,,green.jpg,shirt,,Color,Green,Size,M
20,simple,skirt,Skirt,1,1,,20,Skirts,skirt.jpg,,Acme,,,,
"""

GERMAN_WOOCOMMERCE_CSV = (
    "ID,Typ,Artikelnummer,Name,Veröffentlicht,Vorrätig?,Angebotspreis,Regulärer Preis,Kategorien,Bilder,"
    "Übergeordnetes Produkt,Marken,Attribut 1 Name,Attribut 1 Wert(e),Attribut 2 Name,Attribut 2 Wert(e)\n"
    + WOOCOMMERCE_CSV.partition("\n")[2]
    .replace("39.90", '"39,90"')
    .replace("49.90", '"49,90"')
    .replace("Color", "Farbe")
    .replace("Size", "Größe")
)

_MERCHANT_ITEMS = [
    row.split(",")
    for row in [
        "shirt-r-s,shirt,Café shirt,Shirts,red.jpg,,49.90 EUR,39.90 EUR,in stock,Red,S",
        "shirt-r-m,shirt,Café shirt,Shirts,red.jpg,,49.90 EUR,,out_of_stock,Red,M",
        "shirt-g-s,shirt,Café shirt,Shirts,green.jpg,back.jpg,59 EUR,,in_stock,Green,S",
        "skirt,,Skirt,Skirts,skirt.jpg,,20.00 EUR,,in_stock,,",
    ]
]
_MERCHANT_FIELDS = (
    *("id", "item_group_id", "title", "product_type", "image_link", "additional_image_link"),
    *("price", "sale_price", "availability", "color", "size"),
)
_SHIPPING_ELEMENT = "<g:shipping><g:country>DE</g:country><g:price>4.95 EUR</g:price></g:shipping>"
_GOOGLE_XMLNS = 'xmlns:g="http://base.google.com/ns/1.0"'


def _render_elements(item):
    elements = "".join(
        f"<g:{name}>{value}</g:{name}>" for name, value in zip(_MERCHANT_FIELDS, item, strict=True) if value
    )
    return f"{_SHIPPING_ELEMENT}{elements}<g:brand>Acme</g:brand>"


MERCHANT_TSV = "".join(
    "\t".join(row) + "\n"
    for row in [
        [*(name.replace("_", " ") for name in _MERCHANT_FIELDS), "brand", "link"],
        *([*item, "Acme", f"https://shop.example/{item[0]}"] for item in _MERCHANT_ITEMS),
    ]
)
MERCHANT_RSS = (
    f'<?xml version="1.0"?>\n<rss version="2.0" {_GOOGLE_XMLNS}><channel><title>Acme</title>\n'
    + "".join(
        f"<item><link>https://shop.example/{item[0]}</link>{_render_elements(item)}</item>\n"
        for item in _MERCHANT_ITEMS
    )
    + "</channel></rss>\n"
).replace("g:title", "title")
MERCHANT_ATOM = (
    f'<feed xmlns="http://www.w3.org/2005/Atom" {_GOOGLE_XMLNS}><title>Acme</title>\n'
    + "".join(
        f'<entry><id>urn:{index}</id><link href="https://shop.example/{item[0]}"/>{_render_elements(item)}</entry>\n'
        for index, item in enumerate(_MERCHANT_ITEMS)
    )
    + "</feed>\n"
)

NATIVE_CSV = """\
id,image,title,category,brand,price,sale_price,in_stock,variant,colour,size
shirt,red.jpg,Café shirt,Shirts,Acme,49.90,39.90,3,shirt-r-s,Red,S
shirt,red.jpg,,,,49.90,,0,shirt-r-m,Red,M
shirt,green.jpg | back.jpg,,,,59.00,,yes,shirt-g-s,Green,S
skirt,skirt.jpg,Skirt,Skirts,Acme,20,,yes,,,
"""

VISION_CSV = """\
gs://bucket/red.jpg,front,summer,shirt,apparel-v2,Café shirt,"brand=Acme,color=red",
gs://bucket/red.jpg,front,sale,shirt,apparel-v2,Café shirt,,
gs://bucket/back.jpg,,summer,shirt,apparel-v2,,,"0.25,0,0.75,0.5"
gs://bucket/skirt.jpg,,summer,skirt,apparel,Skirt,,10,20,110,20,110,80,10,80
"""

MAGENTO_CSV = """\
sku,store_view_code,product_type,categories,name,product_online,visibility,price,special_price,url_key,\
base_image,additional_images,additional_attributes,qty,is_in_stock,configurable_variations
shirt-r-s,,simple,,Shirt-S-Red,1,Not Visible Individually,49.900000,39.900000,,red.jpg,,,3.0000,1,
shirt-r-m,,simple,,Shirt-M-Red,1,Not Visible Individually,49.900000,,,red.jpg,,,0.0000,0,
shirt-g-s,,virtual,,Shirt-S-Green,1,Not Visible Individually,59.000000,,,green.jpg,,,1.0000,1,
shirt,,configurable,"Default Category,Default Category/Shirts",Caf&eacute; shirt,1,"Catalog, Search",,,shirt,\
red.jpg,"green.jpg,back.jpg","manufacturer=Acme,material=Linen|Silk",0.0000,1,\
"sku=shirt-r-s,size=S,color=Red|sku=shirt-r-m,size=M,color=Red|sku=shirt-g-s,size=S,color=Green"
shirt,de,configurable,,Hemd,,,,,,,,,,,
skirt,,simple,Default Category/Skirts,Skirt,1,"Catalog, Search",20,,skirt,skirt.jpg,,manufacturer=Acme,5,1,
"""
