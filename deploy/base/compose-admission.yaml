# These refuse on apply what package engine would refuse later. A test keeps the two in sync.
# They are not rules in the CRDs, whose cost is estimated for lists far longer than real ones.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-composition
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.crossplane.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [compositions]
  matchConditions:
    - name: spec-changed
      expression: oldObject == null || object.spec != oldObject.spec
  # Each list holds entries of the form [path, value, ...].
  variables:
    - name: fieldPath
      expression: >-
        r'^([^.\[\]]+|\[[^\[\]]+\])(\.[^.\[\]]+|\[[^\[\]]+\])*$'
    - name: pipeline
      expression: >-
        has(object.spec.mode) ? object.spec.mode == 'Pipeline' :
        size(object.spec.?resources.orValue([])) == 0 && size(object.spec.?pipeline.orValue([])) > 0
    # With the API group of the input.
    - name: steps
      expression: >-
        (variables.pipeline ? object.spec.?pipeline.orValue([]) : []).transformList(i, s,
        [dyn('spec.pipeline[%d]'.format([i])), s, dyn(s.?input.?apiVersion.orValue('').split('/')[0])])
    # Whatever has resources and patch sets.
    - name: bodies
      expression: >-
        variables.pipeline ?
        dyn(variables.steps).filter(s, s[2] == 'pt.fn.crossplane.io').map(s, [dyn(string(s[0]) + '.input'), s[1].input]) :
        [[dyn('spec'), object.spec]]
    # With their body.
    - name: templates
      expression: >-
        dyn(variables.bodies).map(b, b[1].?resources.orValue([]).transformList(i, t,
        [dyn('%s.resources[%d]'.format([b[0], i])), t, b[1]])).flatten()
    - name: environments
      expression: >-
        (variables.pipeline ? dyn(variables.bodies) + [[dyn('spec'), object.spec]] : dyn(variables.bodies))
        .filter(b, has(b[1].environment)).map(b, [dyn(string(b[0]) + '.environment'), b[1].environment]) +
        dyn(variables.steps).filter(s, s[2] == 'environmentconfigs.fn.crossplane.io' && has(s[1].input.spec))
        .map(s, [dyn(string(s[0]) + '.input.spec'), s[1].input.spec])
    # With the patch sets that they may name.
    - name: patches
      expression: >-
        (dyn(variables.templates).map(t, [t[0], t[1], dyn(t[2].?patchSets.orValue([]))]) +
        dyn(variables.environments).map(e, [e[0], e[1], dyn([])]) +
        dyn(variables.bodies).filter(b, has(b[1].writeConnectionSecretToRef))
        .map(b, [dyn(string(b[0]) + '.writeConnectionSecretToRef'), b[1].writeConnectionSecretToRef, dyn([])]) +
        dyn(variables.bodies).map(b, b[1].?patchSets.orValue([]).transformList(i, s,
        [dyn('%s.patchSets[%d]'.format([b[0], i])), s, dyn([])])).flatten())
        .map(h, h[1].?patches.orValue([]).transformList(i, p, [dyn('%s.patches[%d]'.format([h[0], i])), p, h[2]])).flatten()
    - name: transforms
      expression: >-
        dyn(variables.patches).map(p, p[1].?transforms.orValue([]).transformList(i, t,
        [dyn('%s.transforms[%d]'.format([p[0], i])), t])).flatten()
    - name: patterns
      expression: >-
        dyn(variables.transforms).filter(t, t[1].type == 'match').map(t, t[1].?match.?patterns.orValue([]).transformList(i, p,
        [dyn('%s.match.patterns[%d]'.format([t[0], i])), p])).flatten()

    # The rest are lists of complaints.
    - name: badSteps
      expression: >-
        (variables.pipeline && size(variables.steps) == 0 ? ['spec.pipeline: needs at least one step'] : []) +
        (!variables.pipeline && size(variables.templates) == 0 ? ['spec.resources: needs at least one template'] : []) +
        dyn(variables.steps).transformList(i, s,
        dyn(variables.steps).exists(j, other, j < i && other[1].step == s[1].step) ? '%s: the name "%s" is used twice'.format([s[0], s[1].step]) :
        s[2] in ['pt.fn.crossplane.io', 'environmentconfigs.fn.crossplane.io'] || s[1].functionRef.name.contains('auto-ready') ? '' :
        '%s: function "%s" is not supported: only patch-and-transform, environment-configs and auto-ready are'.format([s[0], s[1].functionRef.name]))
    - name: badNames
      expression: >-
        dyn(variables.bodies).map(b, ['resources', 'patchSets'].filter(key, key in b[1]).map(key,
        [b[1][key].map(item, item.?name.orValue(''))].map(names, names.transformList(i, name,
        name != '' && names.indexOf(name) < i ? '%s.%s[%d]: the name "%s" is used twice'.format([b[0], key, i, name]) :
        key == 'resources' && (name == '') != (!variables.pipeline && names[0] == '') ?
        '%s.resources[%d]: name every template or, outside a pipeline, none'.format([b[0], i]) : '')))).flatten(3)
    - name: badBases
      expression: >-
        dyn(variables.templates).transformList(i, t, !(has(t[1].base) ?
        t[1].base.?apiVersion.orValue('') != '' && t[1].base.?kind.orValue('') != '' :
        variables.pipeline && dyn(variables.templates).exists(j, other, j < i && other[1].?name == t[1].?name)),
        string(t[0]) + ': needs a base with apiVersion and kind')
    - name: badPatches
      expression: >-
        dyn(variables.patches).map(p,
        p[1].type == 'PatchSet' ? (p[2].exists(s, s.name == p[1].?patchSetName.orValue('')) ? '' :
        '%s: there is no patch set "%s" that can be used here'.format([p[0], p[1].?patchSetName.orValue('')])) :
        p[1].type.startsWith('Combine') ? (has(p[1].combine) && has(p[1].toFieldPath) ? '' : string(p[0]) + ': needs combine and toFieldPath') :
        has(p[1].fromFieldPath) ? '' : string(p[0]) + ': needs fromFieldPath')
    - name: badPaths
      expression: >-
        dyn(variables.patches).map(p, ['fromFieldPath', 'toFieldPath'].filter(key, key in p[1] && !p[1][key].matches(variables.fieldPath))
        .map(key, '%s.%s: "%s" is not a field path'.format([p[0], key, p[1][key]])) +
        p[1].?combine.?variables.orValue([]).transformList(i, v, !v.fromFieldPath.matches(variables.fieldPath),
        '%s.combine.variables[%d]: "%s" is not a field path'.format([p[0], i, v.fromFieldPath]))).flatten()
    - name: badTransforms
      expression: >-
        dyn(variables.transforms).map(t,
        !(t[1].type in t[1]) ? '%s: needs the field %s'.format([t[0], t[1].type]) :
        t[1].type in ['math', 'string'] ? [{
        'math': 'multiply', 'Multiply': 'multiply', 'ClampMin': 'clampMin', 'ClampMax': 'clampMax',
        'string': 'fmt', 'Format': 'fmt', 'TrimPrefix': 'trim', 'TrimSuffix': 'trim',
        'Regexp': 'regexp', 'Join': 'join', 'Replace': 'replace', 'Convert': 'convert'
        }[t[1][t[1].type].?type.orValue(t[1].type)]].map(key,
        key in t[1][t[1].type] ? '' : '%s.%s: needs the field %s'.format([t[0], t[1].type, key]))[0] :
        t[1].type == 'convert' && t[1].convert.?format.orValue('none') != 'none' &&
        !(t[1].convert.toType in {'quantity': ['float64'], 'json': ['object', 'array']}[t[1].convert.format]) ?
        string(t[0]) + '.convert: format quantity yields float64, and json an object or an array' : '') +
        dyn(variables.patterns).filter(p, !(p[1].?type.orValue('literal') in p[1]))
        .map(p, string(p[0]) + ': needs the field that its type names, literal or regexp')
    - name: badChecks
      expression: >-
        dyn(variables.templates).map(t, t[1].?readinessChecks.orValue([]).transformList(i, c,
        !(c.type in ['None', 'MatchCondition']) && !c.?fieldPath.orValue('').matches(variables.fieldPath),
        '%s.readinessChecks[%d].fieldPath: "%s" is not a field path'.format([t[0], i, c.?fieldPath.orValue('')]))).flatten()
    - name: badDetails
      expression: >-
        dyn(variables.templates).map(t, t[1].?connectionDetails.orValue([]).transformList(i, d, !(
        d.?type.orValue('FromValue') == 'FromValue' && has(d.name) && has(d.value) ||
        d.?type.orValue('FromConnectionSecretKey') == 'FromConnectionSecretKey' && has(d.fromConnectionSecretKey) ||
        d.?type.orValue('FromFieldPath') == 'FromFieldPath' && has(d.name) && d.?fromFieldPath.orValue('').matches(variables.fieldPath)),
        '%s.connectionDetails[%d]: needs fromConnectionSecretKey, or a name with value or a valid fromFieldPath, as its type says'.format([t[0], i]))).flatten()
    - name: badSources
      expression: >-
        dyn(variables.environments).map(e, e[1].?environmentConfigs.orValue([]).transformList(i, s,
        !(s.?type.orValue('') == 'Selector' ? has(s.selector) : has(s.ref)) ?
        ['%s.environmentConfigs[%d]: needs ref or selector, as its type says'.format([e[0], i])] :
        s.?selector.?matchLabels.orValue([]).transformList(j, l,
        l.?type.orValue('') != 'Value' && !l.?valueFromFieldPath.orValue('').matches(variables.fieldPath),
        '%s.environmentConfigs[%d].selector.matchLabels[%d].valueFromFieldPath: not a field path'.format([e[0], i, j])))).flatten(2)
    - name: complaints
      expression: >-
        [dyn(variables.badSteps), dyn(variables.badNames), dyn(variables.badBases), dyn(variables.badPatches), dyn(variables.badPaths),
        dyn(variables.badTransforms), dyn(variables.badChecks), dyn(variables.badDetails), dyn(variables.badSources)]
        .flatten().filter(text, text != '').transformList(i, text, i < 10, string(text).replace('\n', ' '))
    - name: regexps
      expression: >-
        dyn(variables.transforms).filter(t, t[1].?string.?regexp.hasValue()).map(t, [dyn(string(t[0]) + '.string.regexp'), t[1].string.regexp.match]) +
        dyn(variables.patterns).filter(p, has(p[1].regexp)).map(p, [p[0], p[1].regexp])
  validations:
    - expression: size(variables.complaints) == 0
      messageExpression: variables.complaints.join('; ')
    # CEL cannot catch the error of a bad regular expression, so the path goes into what it quotes.
    - expression: dyn(variables.regexps).all(r, ''.find('\\Q%s\\E|%s'.format([r[0], r[1]])) == '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-composition
spec:
  policyName: paddock-composition
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-composite-definition
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.crossplane.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [compositeresourcedefinitions]
  validations:
    - expression: object.metadata.name == object.spec.names.plural + '.' + object.spec.group
      messageExpression: "'metadata.name must be ' + object.spec.names.plural + '.' + object.spec.group"
    - expression: object.spec.versions.exists_one(v, v.referenceable) && object.spec.versions.all(v, v.served || !v.referenceable)
      message: "spec.versions: exactly one must be referenceable, and that one served"
    - expression: "!has(object.spec.claimNames) || object.spec.scope == 'LegacyCluster'"
      message: "spec.claimNames: only scope LegacyCluster has claims"
    - expression: >-
        !has(object.spec.claimNames) || ['kind', 'plural', 'singular', 'listKind'].all(key,
        !(key in object.spec.claimNames && key in object.spec.names && object.spec.claimNames[key] == object.spec.names[key]))
      message: "spec.claimNames: must differ from spec.names"
    - expression: >-
        oldObject == null || ['names', 'claimNames'].all(key, !(key in oldObject.spec) || key in object.spec &&
        object.spec[key].kind == oldObject.spec[key].kind && object.spec[key].plural == oldObject.spec[key].plural)
      message: the kind and plural of spec.names and spec.claimNames cannot be changed
    - expression: >-
        oldObject == null || !has(oldObject.spec.enforcedCompositionRef) ||
        object.spec.?enforcedCompositionRef == oldObject.spec.?enforcedCompositionRef
      message: spec.enforcedCompositionRef cannot be changed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-composite-definition
spec:
  policyName: paddock-composite-definition
  validationActions: [Deny]
