// Linking finds what each term of each file may be: which functions, classes, objects and modules
// of the project. Terms are nodes, each with a set of those that only grows. A node's uses pass its
// members on, look a name up in them, or call them, until nothing changes.
#pragma once

#include "check/lists.h"
#include "check/project/project.h"
#include "check/vector.h"

typedef enum {
  OBJECT_FOREIGN,
  OBJECT_FUNCTION,
  OBJECT_CLASS,
  OBJECT_INSTANCE,  // of exactly that class
  OBJECT_FAMILY,    // of that class or of a subclass
  OBJECT_SUPER,
  OBJECT_MODULE,
} ObjectKind;

typedef uint32_t Object;
enum { KIND_BITS = 3 };

static inline Object object_of(ObjectKind kind, uint32_t index) {
  return index << KIND_BITS | kind;
}
static inline ObjectKind object_kind(Object object) {
  return object & ((1 << KIND_BITS) - 1);
}
static inline uint32_t object_index(Object object) {
  return object >> KIND_BITS;
}

typedef enum {
  USE_COPY,       // to node `target`
  USE_LOAD,       // member `name`, to node `target`
  USE_STAR,       // the same, through `from module import *`
  USE_STORE,      // member `name`, from node `target`
  USE_INSTANCE,   // its classes' objects, to node `target`
  USE_RECEIVER,   // its objects, and one of each of its classes, to node `target`
  USE_RETURN,     // as the result of call `target`, from a method of class `name`
  USE_ELEMENT,    // what its functions return is called by call `target`
  USE_CALL,       // by call `target`
  USE_CONSTRUCT,  // the same, for an object that the call makes
} UseKind;

typedef struct {
  NameHash name;
  uint32_t target : 28, kind : 4;
  uint32_t next;
} Use;

// Lists are linked by index, and end with 0.
typedef struct {
  uint32_t objects;  // the only one, or where they start in `objects`
  uint32_t first_use;
  uint16_t object_count;
  uint16_t weight : 15, has_foreign : 1;
} Node;

typedef struct {
  uint32_t item, next;
} Listed;

// A member of one class or module.
typedef struct {
  NameHash name;
  uint32_t node;
  uint32_t property;      // 1 + the function that gives its value
  uint32_t setter;        // 1 + the function that is given what is stored in it
  uint32_t first_import;  // of those that are still to be followed
  bool is_declared;       // in the text of its class, rather than stored from outside
  bool is_method;
} Cell;

// One source of a module's global.
typedef struct {
  const Unit *unit;
  TermRef source;
  uint32_t next;
} Import;

// What looking a name up in an object gives.
typedef struct {
  uint32_t node;
  Group cells;  // in `view_cells`
  NameHash name;
} View;

// A folder, a file, or a package, which is both.
typedef struct {
  uint32_t parent, depth;
  uint32_t next_namesake;
  NameHash name, key;  // what code calls it, and what tells it from its siblings
  Unit *unit;
} Module;

typedef struct {
  Unit *unit;
  uint32_t home;    // the class itself, or the one that declares what this only adds methods to
  Group ancestors;  // in `kin`, itself first
  Group family;     // its subclasses, then their other ancestors; made when it is first needed
  uint32_t subclass_count;
  bool has_family;
} ClassInfo;

// Small tables, since look-ups in one class come together.
typedef struct {
  Map cells, views;
  uint64_t declared[4];  // a bit for each name that it may declare
} Members;

typedef enum { TARGET_CALLED, TARGET_CONSTRUCTOR, TARGET_NAMED, TARGET_CLASS } TargetKind;

// A function that a call may lead to, or a class whose object it makes.
typedef struct {
  uint32_t call, callee;
  TargetKind kind;
} Target;

enum {
  KEY_TARGET,
  KEY_CHILD,
  KEY_MODULE_NAME,
  KEY_DEFINERS,
  KEY_PRIVATE,
  KEY_CLASS_NAME,
  KEY_METHOD_NAME,
  KEY_GROUP,
  KEY_STORED_BLINDLY,
  KEY_OPTION,
  KEY_FOLLOWED,
};

typedef struct {
  Project *project;
  Map index;
  Members *members;  // by class, then by module
  Vector nodes, objects, uses, listed;
  Vector pending, deferred;  // of Flow: a node or a use, and an object for it
  Vector cells, views, view_cells;
  Vector modules;
  Vector imports;
  uint32_t *owner_of_term;  // the node that a name is looked up in, or 0
  Unit **unit_of_call;
  ClassInfo *classes;
  Vector kin;
  Lists subclasses;
  bool knows_classes;
  Vector targets;
  uint32_t *first_callees;  // by call: 1 + the first that was found; the rest are in `index`
  uint32_t *callee_counts;  // by call, once all are found
  Vector loose_calls;       // of Flow: a call, and the Group of methods that its name may mean
} Linker;

#define AT(linker, array, type, index) (&g_array_index(&(linker)->array, type, index))
#define FOR_EACH_LINKED(linker, at, first) \
  for (uint32_t(at) = (first); (at); (at) = AT(linker, listed, Listed, at)->next)
// The body may add nodes, which moves them, but only `propagate` adds to a node's objects.
#define FOR_EACH_OBJECT(linker, object, node)                                                      \
  for (Object object, object##_node = (node), object##_left = object_count(linker, object##_node); \
       object##_left && ((object) = object_at(linker, object##_node, --object##_left), true);)
#define ITEM(linker, at) (AT(linker, listed, Listed, at)->item)

// objects.c
uint32_t add_node(Linker *linker);
void add_object(Linker *linker, uint32_t node, Object object);
void add_use(Linker *linker, uint32_t node, UseKind kind, uint32_t target, NameHash name);
// Puts the item in front of a list.
void add_listed(Linker *linker, uint32_t *first, uint32_t item);
void propagate(Linker *linker);

// modules.c
void index_modules(Linker *linker);
// 0 if there is none.
uint32_t find_child(const Linker *linker, uint32_t module, NameHash name);
// These add to the node the modules where an import starts, and those that define a name.
void find_package(Linker *linker, const Unit *from, const Term *term, uint32_t node);
void find_definers(Linker *linker, const Unit *from, NameHash name, NameHash hint, uint32_t node);
bool is_module_name(const Linker *linker, NameHash name);
// How many folders the two paths share.
uint32_t closeness(const Linker *linker, const Unit *a, const Unit *b);

// imports.c
void add_imports(Linker *linker, const Unit *unit);
// Call it whenever a name is looked up in a module.
void follow_imports(Linker *linker, uint32_t module, uint32_t view);

// classes.c
void index_classes(Linker *linker);
void find_ancestors(Linker *linker);
void find_roots(Linker *linker);
// Makes the cell if there is none. An object stands for its class.
uint32_t cell_of(Linker *linker, Object owner, NameHash name);
Cell *declare_cell(Linker *linker, uint32_t class, NameHash name);
bool class_declares(const Linker *linker, uint32_t class, NameHash name);
// A blank cell if neither the class nor an ancestor declares the name.
const Cell *nearest_cell(const Linker *linker, uint32_t class, NameHash name);
// The node of the nearest member of that name.
uint32_t class_member(const Linker *linker, uint32_t class, NameHash name);
// Is it that class, or a subclass?
bool class_descends(const Linker *linker, uint32_t class, uint32_t ancestor);
uint32_t view_of(Linker *linker, Object owner, NameHash name);
// The name of a named tuple's field, with positions from 1; 0 for any other object.
NameHash field_at_position(const Linker *linker, Object owner, uint32_t position);
// The first of the methods that the class has, or 0.
NameHash find_implicit(const Linker *linker, uint32_t class, Implicit implicit);

// calls.c
void call_object(Linker *linker, uint32_t call, Object callee, bool constructs);
void call_returned(Linker *linker, uint32_t call, uint32_t function);
void return_object(Linker *linker, uint32_t call, uint32_t class, Object object);
// Links the calls of methods whose receiver nothing is known of.
void call_by_names(Linker *linker);
// The parameter, or for a class the field's name, that an argument is for. NONE or 0 if none.
int32_t parameter_for(const Linker *linker, const Target *target, uint32_t argument);
int32_t parameter_named(const Project *project, uint32_t function, NameHash name);
NameHash field_for(const Linker *linker, const Target *target, uint32_t argument);

// holdings.c
void note_holdings(const Linker *linker);
// graph.c
void make_edges(Linker *linker);
void add_call_edge(Linker *linker, uint32_t index, uint32_t callee, EdgeKind kind);
// makers.c
void link_makers(Linker *linker);
// flows.c
void make_flows(Linker *linker);
// entry.c
bool limit_to_entry(Linker *linker, GError **error);

// A registry may hold hundreds of classes, and a method have as many overrides. But a variable that
// may be an object of dozens of classes is a general helper's, and says nothing of any one caller.
enum { MOST_WEIGHT = 500, INSTANCE_WEIGHT = 30 };

// 0 if the node has too many to mean anything.
static inline uint32_t object_count(const Linker *linker, uint32_t node) {
  const Node *found = AT(linker, nodes, Node, node);
  return found->weight > MOST_WEIGHT ? 0 : found->object_count;
}

static inline Object object_at(const Linker *linker, uint32_t node, uint32_t position) {
  const Node *found = AT(linker, nodes, Node, node);
  return found->object_count == 1 ? found->objects
                                  : *AT(linker, objects, Object, found->objects + position);
}

static inline const Call *call_at(const Linker *linker, uint32_t call) {
  const Unit *unit = linker->unit_of_call[call];
  return &unit->summary.outline.calls.at[call - unit->first_call];
}

static inline const Named *argument_at(const Linker *linker, uint32_t call, uint32_t position) {
  return &linker->unit_of_call[call]
              ->summary.outline.arguments.at[call_at(linker, call)->first_argument + position];
}

static inline uint32_t ancestor_at(const Linker *linker, uint32_t class, uint32_t position) {
  return *AT(linker, kin, uint32_t, linker->classes[class].ancestors.first + position);
}

static inline uint32_t class_of_method(const Linker *linker, uint32_t function) {
  const Project *project = linker->project;
  return linker
      ->classes[project->unit_of_function[function]->first_class +
                project_function(project, function)->class]
      .home;
}

static inline uint32_t function_at_region(const Unit *unit, int32_t region) {
  return unit->first_function + unit->summary.outline.regions.at[region].function;
}
