#pragma once

// Every mediator, by the file that holds it.

#include "dialects/wso2/mediators/compiler.h"

namespace millrace::wso2 {

// control.cc
Mediator CompileDrop(const Element& element, Compiler& compiler);
Mediator CompileFilter(const Element& element, Compiler& compiler);
Mediator CompileSequenceCall(const Element& element, Compiler& compiler);
Mediator CompileSwitch(const Element& element, Compiler& compiler);

// property.cc
Mediator CompileHeader(const Element& element, Compiler& compiler);
Mediator CompileProperty(const Element& element, Compiler& compiler);
Mediator CompilePropertyGroup(const Element& element, Compiler& compiler);

// split.cc
Mediator CompileForeach(const Element& element, Compiler& compiler);
Mediator CompileIterate(const Element& element, Compiler& compiler);

// call.cc
Mediator CompileCall(const Element& element, Compiler& compiler);
Mediator CompileCallout(const Element& element, Compiler& compiler);
Mediator CompileCallTo(const Element& holder, Compiler& compiler);  // To the endpoint that `holder` holds or names.

// database.cc
Mediator CompileDatabase(const Element& element, Compiler& compiler);  // dblookup and dbreport.

// Each in the file of its name.
Mediator CompileEnrich(const Element& element, Compiler& compiler);
Mediator CompileLog(const Element& element, Compiler& compiler);
Mediator CompilePayloadFactory(const Element& element, Compiler& compiler);
Mediator CompileScript(const Element& element, Compiler& compiler);
Mediator CompileValidate(const Element& element, Compiler& compiler);
Mediator CompileXslt(const Element& element, Compiler& compiler);

}  // namespace millrace::wso2
