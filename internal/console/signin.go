package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	signInPath     = "/signin"
	linkLifetime   = 2 * time.Minute
	cookieLifetime = 24 * time.Hour
	// maxVisitBytes bounds a [Visit].
	maxVisitBytes = 4 << 20
)

// gate issues and checks credentials. A cookie is its own end time, signed with
// the token: it outlasts a restart of the host, and a new token ends it.
type gate struct {
	token string
	mu    sync.Mutex
	// codes holds the end time of each link that has not been used.
	codes map[string]time.Time
}

func newGate(token string) *gate { return &gate{token: token, codes: map[string]time.Time{}} }

func (g *gate) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte("console " + text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs from host to host, since the ports of one address share their cookies.
func (g *gate) cookieName() string { return "errand_" + g.sign("name")[:12] }

func (g *gate) newCode() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.codes, func(_ string, end time.Time) bool { return time.Now().After(end) })
	code := rand.Text()
	g.codes[code] = time.Now().Round(0).Add(linkLifetime) // by the wall clock, so that sleep counts
	return code
}

func (g *gate) redeem(code string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	end := g.codes[code]
	delete(g.codes, code)
	return time.Now().Before(end)
}

func (g *gate) newCookie(r *http.Request) *http.Cookie {
	end := strconv.FormatInt(time.Now().Add(cookieLifetime).Unix(), 10)
	return &http.Cookie{
		Name: g.cookieName(), Value: end + "." + g.sign("until "+end), Path: "/", MaxAge: int(cookieLifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func (g *gate) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return hmac.Equal([]byte(strings.TrimSpace(token)), []byte(g.token))
	}
	cookie, err := r.Cookie(g.cookieName())
	if err != nil {
		return false
	}
	end, signature, _ := strings.Cut(cookie.Value, ".")
	seconds, err := strconv.ParseInt(end, 10, 64)
	return err == nil && time.Now().Unix() < seconds && hmac.Equal([]byte(signature), []byte(g.sign("until "+end)))
}

// Visit is what `errand console` tells the host, which answers with a [Link].
type Visit struct {
	// Dir is a project to list even if it has never run a task, or empty.
	Dir string `json:"dir"`
	// Env is the command's environment. It stays in the host's memory.
	Env map[string]string `json:"env"`
}

// Link signs one browser in, once.
type Link struct {
	URL string `json:"url"`
}

// ServeLink answers a [Visit] with a [Link]. The caller must have made sure that
// the request speaks for the owner of the data folder.
func (c *Console) ServeLink(w http.ResponseWriter, r *http.Request) {
	var visit Visit
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxVisitBytes)).Decode(&visit); err != nil {
		http.Error(w, "read the request for a link: "+err.Error(), http.StatusBadRequest)
		return
	}
	c.touch()
	if c.opts.Background {
		c.lentEnv.Store(&visit.Env)
	}
	if visit.Dir != "" {
		c.pin(visit.Dir)
	}
	_ = json.NewEncoder(w).Encode(Link{URL: c.opts.URL + signInPath + "?code=" + c.gate.newCode()})
}

// signIn answers with a page that moves on, and not with a redirect: after a
// click on another site, a browser withholds a Strict cookie from the whole chain.
func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet && c.gate.redeem(r.FormValue("code")):
		http.SetCookie(w, c.gate.newCookie(r))
	case !c.gate.admits(r):
		refuse(w, r, "This link has been used, or has expired.")
		return
	}
	write(w, r, http.StatusOK, "door", door{Welcome: true})
}

func (c *Console) requireSignIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.gate.admits(r) {
			refuse(w, r, "This browser is not signed in.")
			return
		}
		c.touch()
		next.ServeHTTP(w, r)
	})
}

// door is the page that a browser sees before it is signed in.
type door struct {
	Welcome bool
	Reason  string
}

func refuse(w http.ResponseWriter, r *http.Request, reason string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="errand"`)
	write(w, r, http.StatusUnauthorized, "door", door{Reason: reason})
}
