/** The Content-Security-Policy of an app. `appOf` has left out any domain that could add to it more than one source. */
export function policyOf(csp = {}, hostOrigin) {
  const { connectDomains = [], resourceDomains = [], frameDomains = [], baseUriDomains = [] } = csp;
  const directives = {
    'default-src': [],
    'script-src': ["'self'", "'unsafe-inline'", ...resourceDomains],
    'style-src': ["'self'", "'unsafe-inline'", ...resourceDomains],
    'img-src': ["'self'", 'data:', ...resourceDomains],
    'media-src': ["'self'", 'data:', ...resourceDomains],
    'font-src': resourceDomains,
    'connect-src': connectDomains,
    'frame-src': frameDomains,
    'base-uri': baseUriDomains.length > 0 ? baseUriDomains : ["'self'"],
    'object-src': [],
    'form-action': [],
    'frame-ancestors': [hostOrigin],
  };
  return Object.entries(directives)
    .map(([name, sources]) => `${name} ${sources.join(' ') || "'none'"}`)
    .join('; ');
}
