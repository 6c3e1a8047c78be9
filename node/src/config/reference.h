// What the definition of the keys says, for people and for editors.
#ifndef TROUPE_NODE_SRC_CONFIG_REFERENCE_H_
#define TROUPE_NODE_SRC_CONFIG_REFERENCE_H_

#include <string>

namespace troupe::node {

// A Markdown page with a table for each section.
std::string ReferencePage();

// JSON Schema, draft 7. It holds for one of several layered files too, so it
// requires no key, and for any program, so it knows no type's name.
std::string JsonSchema();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_REFERENCE_H_
