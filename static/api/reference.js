// Swagger UI would fill a form's optional fields with placeholder values, and join list items with commas.
function clearFormDefaults(form, fields) {
  form.encoding = {};
  for (const [name, field] of Object.entries(fields)) {
    Object.assign(field, (field.oneOf ?? field.anyOf)?.[0], { oneOf: undefined, anyOf: undefined });
    if (field.type === "array") {
      Object.assign(field, { example: [], minItems: undefined });
      form.encoding[name] = { style: "form", explode: true };
    } else if (!("default" in field)) field.example = field.type === "object" ? {} : "";
  }
}

const container = document.getElementById("reference");
const spec = await (await fetch(container.dataset.schemaUrl)).json();
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  const form = operation.requestBody?.content["multipart/form-data"];
  if (form) clearFormDefaults(form, spec.components.schemas[form.schema.$ref.split("/").pop()].properties);
  // All errors share one schema, which the introduction documents.
  for (const [status, response] of Object.entries(operation.responses)) if (status >= 400) delete response.content;
}
SwaggerUIBundle({ domNode: container, spec, deepLinking: true, validatorUrl: null, defaultModelsExpandDepth: -1 });
